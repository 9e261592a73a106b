# DeepMind Control from pixels, with the paper's network and settings (the defaults of this agent_name).
agent_name: dmc_image_agent
env:
  game: cartpole_swingup
