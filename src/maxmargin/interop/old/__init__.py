"""The data and the models of `maxmargin.svmutil` and `maxmargin.liblinearutil`.

Those two modules add the flags, the training and the prediction of the commands in `cli/old/`.
"""
