/** The task of a session that starts on an issue or a pull request, when the user has no words to add. */
export const FROM_FORGE = 'Do what the issue or pull request asks.';
