# DeepMind Control from states, with the paper's network.
# ../recipe/dmc_state.yaml is the table of its settings.
agent_name: dmc_state_agent
env:
  game: cartpole_swingup
