"""What report.html holds for its scripts to draw."""
