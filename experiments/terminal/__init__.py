"""What any command needs of its process: output streams, progress, signals and exit statuses."""
