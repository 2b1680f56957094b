"""All that imports nbgrader or SQLAlchemy. They take seconds to import; this file imports neither.

We call nbgrader through `gradebook` and `converting`. It calls us through the rest, which `hooks`
names in a class's settings.
"""
