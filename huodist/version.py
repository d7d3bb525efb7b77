"""The version, read by the build and compared between the driver and its workers."""

__version__ = "0.3.0"
