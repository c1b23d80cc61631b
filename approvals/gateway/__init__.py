"""An AG-UI server in front of each agent."""
