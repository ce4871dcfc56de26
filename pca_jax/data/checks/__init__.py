"""What must hold across the rows and images of a cohort."""
