"""Store etcd's backups on the controller, and plan a restore."""
