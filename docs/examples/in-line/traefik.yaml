# Traefik on port 8080, in front of `quota gate --upstream URL`.
#   cd docs/examples/in-line && traefik --configFile traefik.yaml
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
