"""Results as files: NIfTI, .seg.nrrd, DICOM SEG, CSV and the report."""
