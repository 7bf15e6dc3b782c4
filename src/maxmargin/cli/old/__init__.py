"""The commands of LIBSVM, LIBLINEAR and SVMlight, each with its own flags and output.

`flags` declares every command, and names the module that runs it. `training` is what the training
commands share. `validation` and `estimates` compute the figures that the old tools print.
"""
