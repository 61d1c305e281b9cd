"""The page behind `constrained playground`, and its server: the browser's face of `constrained.authoring`."""
