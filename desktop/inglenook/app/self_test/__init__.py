"""“Test this computer”: the estimate and the engine, tried with a real model."""
