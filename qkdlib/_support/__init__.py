"""What any program needs: checks of arguments, files, memory, CSV writing and a progress bar."""
