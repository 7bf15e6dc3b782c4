"""Places for rows other than this process's memory."""
