"""Whether the scored images look like those of deployment."""
