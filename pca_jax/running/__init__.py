"""Running a recipe: fitting, scoring, reuse, the cache of stages, jobs, devices and the cluster."""
