- id: accelc-check
  name: accelc check
  description: Checks .accel files against the hardware tables.
  entry: accelc check
  language: rust
  files: \.accel$
  require_serial: true
- id: accelc-fmt
  name: accelc fmt
  description: Formats .accel files.
  entry: accelc fmt
  language: rust
  files: \.accel$
- id: accelc-check-manifests
  name: accelc check (manifests)
  description: Checks Kubernetes manifests against the hardware tables.
  entry: accelc check
  language: rust
  types: [yaml]
  require_serial: true
- id: accelc-lint
  name: accelc lint
  description: Lints all manifests and batch scripts of the repository.
  entry: accelc lint
  language: rust
  files: \.(ya?ml|json|sh|sbatch|slurm)$
  pass_filenames: false
