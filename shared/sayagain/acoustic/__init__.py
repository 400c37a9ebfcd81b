"""What each frame sounds like: Gaussians that follow the noise, a network, and pretrained models."""
