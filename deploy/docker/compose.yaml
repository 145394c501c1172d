# weir with InfluxDB, Prometheus and Grafana, on this machine's loopback.
# docs/deployment.md shows how to set the two secrets.
name: weir

services:
  weir:
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    environment:
      WEIR_APP_SECRET: ${WEIR_APP_SECRET:?the secret that clients write with}
      WEIR_ADMIN_SECRET: ${WEIR_ADMIN_SECRET:?the password of the status page and of Grafana}
    ports: ["127.0.0.1:8186:8186", "127.0.0.1:8187:8187"]
    volumes:
      - ./weir.toml:/etc/weir/weir.toml:ro
      - weir:/var/lib/weir
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 20s
    restart: unless-stopped

  influxdb:
    image: influxdb:1.11
    environment:
      INFLUXDB_REPORTING_DISABLED: "true"
    volumes:
      - influxdb:/var/lib/influxdb
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${WEIR_ADMIN_SECRET:?}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasources.yml:/etc/grafana/provisioning/datasources/weir.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/weir.yml:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  weir:
  influxdb:
  prometheus:
  grafana:
