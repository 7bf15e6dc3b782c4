"""The command line. `main` runs the module that has the command's name."""
