"""Files: `data` is for data files, `models` for model files, and `streams` opens both."""
