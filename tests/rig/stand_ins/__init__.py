"""What stands in for the kubelet, DNS and the operators. tests/rig/README.md says how far each goes."""
