"""DICOM: from folders of files to the series that a lesion needs."""
