"""Plan and set the Nodes' labels."""
