"""Lines that don't fit in memory, or that workers read: stored, cut into ranges, and grouped by tasks."""
