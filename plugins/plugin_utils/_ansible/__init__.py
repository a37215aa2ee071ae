"""Ansible's variables, secrets and internals."""
