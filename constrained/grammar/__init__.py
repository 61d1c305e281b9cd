"""The one intermediate representation (IR) that front ends write and engines read."""
