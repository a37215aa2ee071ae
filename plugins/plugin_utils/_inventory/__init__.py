"""The inventory's groups, and the hosts that each play runs on."""
