# DeepMind Control from states, with the paper's network and settings (the defaults of this agent_name).
agent_name: dmc_state_agent
env:
  game: cartpole_swingup
