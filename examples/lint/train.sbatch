#!/bin/bash
# This script has three mistakes, which `accelc lint` finds.
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
#SBATCH --cpus_per_task=32
#SBATCH --mem=200

processes=8
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun --ntasks-per-node=1 torchrun --nnodes=2 --nproc_per_node=$processes \
  --rdzv_backend=c10d --rdzv_endpoint="$first:29500" train.py
