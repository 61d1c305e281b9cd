"""From a formula to the IR. Whatever is narrowed is narrowed here, after all complements are taken."""
