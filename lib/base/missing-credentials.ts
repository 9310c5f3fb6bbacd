/** There are no AWS credentials to sign with: none were found, or they have expired and cannot be renewed. */
export class MissingCredentials extends Error {}
