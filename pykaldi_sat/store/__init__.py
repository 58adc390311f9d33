"""What is kept on disk: model directories, system folders and speakers folders."""
