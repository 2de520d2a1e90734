declare module "berth:runtime/environment@1.0.0" {
  export function variables(): [string, string][];
}
