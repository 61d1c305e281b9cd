"""The last stage: from a formula to the IR.

To narrow is to leave out valid texts that a grammar can't separate from invalid ones. Only this stage
narrows, after all complements are taken, so every output stays valid.
"""
