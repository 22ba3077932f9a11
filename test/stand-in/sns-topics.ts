import { pageOf } from './paging';
import type { Api } from './server';
import { AwsError, query } from './wire';

/** The subscriptions of each topic, by ARN. One that is not confirmed is `PendingConfirmation`. */
export const snsTopics = () => new Map<string, string[]>();

export const snsTopicReads: Api = {
  service: 'sns',
  protocol: query,
  throttle: new AwsError('Throttling', 'Rate exceeded'),
  rate: { burst: 30, perSecond: 30 },
  operations: {
    ListSubscriptionsByTopic: ({ TopicArn, NextToken }, { account }) => {
      const subscriptions = account.state(snsTopics).get(TopicArn);
      if (!subscriptions) throw new AwsError('NotFound', 'Topic does not exist', 404);
      const { page, next } = pageOf(subscriptions, NextToken, 100);
      return { Subscriptions: page.map((SubscriptionArn) => ({ SubscriptionArn, TopicArn })), NextToken: next };
    },
  },
};
