"""Running a sweep as a Slurm job."""
