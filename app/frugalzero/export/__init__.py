"""An agent's policy as a graph that runs without FrugalZero."""
