# Traefik on port 8080, asking `quota gate` before it passes a call to the model on port 8000.
#   cd docs/examples && traefik --configFile traefik.yaml
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  calls:
    address: 127.0.0.1:8080

providers:
  file:
    filename: traefik-routes.yaml

# The routes' `strip` asks this.
ping:
  manualRouting: true
