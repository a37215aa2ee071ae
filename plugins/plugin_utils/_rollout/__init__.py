"""Check, change and roll back the Deployments."""
