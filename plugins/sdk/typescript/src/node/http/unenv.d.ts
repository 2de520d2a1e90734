// The bundler finds unenv among jco's dependencies.

declare module "unenv/node/http" {
  const module: object;
  export default module;
}

declare module "unenv/node/https" {
  const module: object;
  export default module;
}
