"""Example studies, bundled or downloaded."""
