apiVersion: v2
name: sweep
version: 1.0.0
