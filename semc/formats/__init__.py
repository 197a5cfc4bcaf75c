"""Outside file formats, with a folder for each job."""
