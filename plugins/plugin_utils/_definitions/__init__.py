"""Read and edit a static pod's manifest or a systemd unit."""
