"""Messages to arrays, camera models, transforms over time, and pairing by stamp."""
