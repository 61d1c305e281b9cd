"""Choose an object's strings among the spans of the text, before the answer is written.

Asked for a field that the text lacks, a small model takes whatever words come to hand, and gives the same
words to several fields. So each field is asked for alone, and every likely span is scored as a whole
(`search`). The user's examples add a second opinion (`tagger`). The fields then compete for the spans
(`choice`), and one that wins none is absent. A field that is not copied from the text is left to the model
(`survey`).
"""
