// The clients keep their declarations apart from their ES modules, so a deep import finds none.
declare module '@aws-sdk/*/endpoint/endpointResolver' {
  export const defaultEndpointResolver: import('./light-client').Service['resolveEndpoint'];
}
