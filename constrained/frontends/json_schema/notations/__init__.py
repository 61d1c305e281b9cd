"""JSON values in other notations: XML-like parameters, Python's literals, and whatever else models write."""
