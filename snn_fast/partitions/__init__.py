"""The index on disk, for more points than fit in memory."""
