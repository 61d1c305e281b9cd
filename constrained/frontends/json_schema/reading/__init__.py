"""The first stage: checks a schema's keywords, follows its references, and gives a formula."""
