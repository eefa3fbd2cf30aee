"""Real Kubernetes and Slurm for tests, and stand-ins for what cannot run without a cluster."""
