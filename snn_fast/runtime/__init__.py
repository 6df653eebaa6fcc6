"""Threads, memory, scratch and Dask: what a job runs on."""
