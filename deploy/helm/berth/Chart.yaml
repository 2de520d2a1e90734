apiVersion: v2
name: berth
description: A multi-tenant host for MCP servers whose tools are WebAssembly components
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
