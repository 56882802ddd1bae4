"""Brain scans."""
