"""Brain tumour segmentation from raw MRI. Research software, not a medical device."""

__version__ = "0.1.0"
